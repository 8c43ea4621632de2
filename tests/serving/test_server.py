"""`vllm serve`, whose workers are processes of their own, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

import checkpoints
import torch
from engines import OPTIONS, PROMPT, VOCABULARY, Case
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

# So the plugin's config is pickled, and each process finds the plugin by itself.
_SPAWNED = {"VLLM_ENABLE_V1_MULTIPROCESSING": "1", "VLLM_WORKER_MULTIPROC_METHOD": "spawn"}
_open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def _flags():
    yield from ("--enforce-eager", "--no-enable-prefix-caching")
    for name, value in OPTIONS.items():
        if not isinstance(value, bool):
            yield f"--{name.replace('_', '-')}={value}"


@contextmanager
def serving(folder):
    """Gives the server's address, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", folder, *_flags()]
    server = subprocess.Popen(
        [*command, f"--host={host}", f"--port={port}"],
        env=os.environ | _SPAWNED,
        stdout=sys.stderr,
        start_new_session=True,
    )
    try:
        while server.poll() is None:
            with suppress(OSError), _open(f"http://{host}:{port}/health", timeout=5):
                break
            time.sleep(0.5)
        else:
            raise AssertionError(f"the server ended with the status {server.returncode}")
        yield f"http://{host}:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


class Server(Case):
    def test_a_completion(self):
        folder, model, bound = checkpoints.gptq("llama")
        words = models.WordLevel({f"w{each}": each for each in range(VOCABULARY)}, "w0")
        PreTrainedTokenizerFast(tokenizer_object=Tokenizer(words)).save_pretrained(folder)
        body = json.dumps({"prompt": PROMPT, "max_tokens": 3, "prompt_logprobs": VOCABULARY})
        with serving(folder) as address:
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(f"{address}/v1/completions", body.encode(), headers)
            with _open(request, timeout=600) as response:
                [choice] = json.load(response)["choices"]
        self.assertRegex(choice["text"], r"^( ?w\d+)+$")
        places = choice["prompt_logprobs"][1:]
        table = [[each[str(token)]["logprob"] for token in range(VOCABULARY)] for each in places]
        self.assert_agrees(torch.tensor(table), PROMPT, model, bound)
