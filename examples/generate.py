"""Answers a question with SmolLM2, which is quantized as it loads.

python examples/generate.py [--format F] [--model NAME] [--tokens N] [QUESTION]

It needs transformers. Without a GPU, set GEMMILL_EMULATE=sm_90a, and ask for few tokens.
"""

import argparse

import gemmill
from transformers import AutoTokenizer, TextStreamer


def main(question: str, format: str, model: str, tokens: int) -> None:
    tokenizer = AutoTokenizer.from_pretrained(model)
    quantized = gemmill.from_pretrained(model, format=format)
    chat = [{"role": "user", "content": question}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")

    # The first step takes the whole prompt, and each later step one token.
    gemmill.warm_up(quantized, tokens=(1, prompt["input_ids"].numel()))
    quantized.generate(
        **prompt.to(quantized.device),
        max_new_tokens=tokens,
        do_sample=False,
        streamer=TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("question", nargs="?", default="What is the capital of France?")
    parser.add_argument("--format", default="fp8-row")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=64)
    main(**vars(parser.parse_args()))
