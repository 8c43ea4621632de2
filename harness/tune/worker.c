/* The command's end of a worker. */
#include "harness/tune/worker.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/tune/protocol.h"

const char *gm_verdict_name(gm_verdict verdict) {
    static const char *const names[] = {
        [GM_PASSED] = "ok", [GM_WRONG] = "wrong", [GM_HUNG] = "hung", [GM_FAULTED] = "faulted"};
    return verdict < GM_COUNT(names) ? names[verdict] : "failed";
}

bool gm_socket_send(int socket, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t put = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? (size_t)put : 0;
    }
    return true;
}

bool gm_socket_receive(int socket, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t got = read(socket, (char *)data + done, size - done);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

/* A fresh image, because a GPU's driver does not survive fork. Ctrl-C is the command's to handle,
 * and what a kernel prints must not land among the rows. */
static int spawn(pid_t *process, int socket) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &stops);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, GM_WORKER_SOCKET);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    char *arguments[] = {"gemmill", GM_WORKER_ARGUMENT, NULL};
    const int fault =
        posix_spawn(process, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return fault;
}

static int start(gm_worker *worker) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    const int fault = spawn(&worker->process, ends[1]);
    close(ends[1]);
    worker->socket = ends[0];
    if (fault) {
        close(ends[0]);
        worker->process = 0;
    }
    return fault;
}

/* Returns its wait status. */
static int end(gm_worker *worker, bool by_force) {
    int status = 0;
    if (by_force)
        kill(worker->process, SIGKILL);
    close(worker->socket);
    while (waitpid(worker->process, &status, 0) < 0 && errno == EINTR)
        continue;
    worker->process = 0;
    return status;
}

void gm_worker_stop(gm_worker *worker) {
    if (worker->process)
        end(worker, false);
}

static bool send_call(const gm_worker *worker, const gm_worker_call *call,
                      const gm_build *const *builds) {
    bool sent = gm_socket_send(worker->socket, call, sizeof *call);
    for (int i = 0; i < call->count && sent; i++) {
        const gm_sent_kernel kernel = {gm_config_text(&builds[i]->kernel.config),
                                       builds[i]->binary};
        sent = gm_socket_send(worker->socket, &kernel, sizeof kernel) &&
               gm_socket_send(worker->socket, kernel.binary.image.data, kernel.binary.image.size);
    }
    return sent;
}

/* Time that this process spent stopped, as by Ctrl-Z, does not count. */
static bool answers_within(int socket, double seconds) {
    const int tick_milliseconds = 100;
    struct pollfd watch = {.fd = socket, .events = POLLIN};
    for (int64_t ticks = (int64_t)ceil(1e3 * seconds / tick_milliseconds); ticks > 0; ticks--)
        if (poll(&watch, 1, tick_milliseconds) > 0)
            return true;
    return false;
}

static gm_verdict await_outcome(gm_worker *worker, gm_outcome *outcome) {
    gm_notice notice = {GM_PREPARING, 0};
    bool heard = true;
    while (heard && notice.stage != GM_FINISHED) {
        if (notice.stage == GM_LAUNCHING && !answers_within(worker->socket, notice.patience)) {
            end(worker, true);
            gm_set_error(&outcome->error, GEMMILL_FAILED,
                         "the kernel was still running after %.0f seconds", notice.patience);
            return GM_HUNG;
        }
        heard = gm_socket_receive(worker->socket, &notice, sizeof notice);
    }
    if (heard && gm_socket_receive(worker->socket, outcome, sizeof *outcome)) {
        if (outcome->verdict == GM_FAULTED || outcome->verdict == GM_NO_GPU)
            end(worker, true);
        return outcome->verdict;
    }
    /* AMD's runtime answers a fault with abort. */
    const int status = end(worker, false);
    gm_set_error(&outcome->error, GEMMILL_FAILED, "the process that %s died: %s",
                 notice.stage == GM_PREPARING ? "prepares the GPU and the data" : "ran the kernel",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
    return notice.stage == GM_PREPARING ? GM_NO_DATA : GM_FAULTED;
}

gm_verdict gm_worker_run(gm_worker *worker, const gm_problem *problem, const gm_order *order,
                         const gm_build *const *builds, int count, gm_outcome *outcome) {
    *outcome = (gm_outcome){.verdict = GM_NO_GPU, .check.peer_error = -1};
    const int fault = worker->process ? 0 : start(worker);
    if (fault) {
        gm_set_error(&outcome->error, GEMMILL_FAILED, "cannot start a worker process: %s",
                     strerror(fault));
        return outcome->verdict;
    }
    /* A worker that cannot be told has died, and that is found out next. */
    send_call(
        worker,
        &(gm_worker_call){worker->device, worker->sms, gm_problem_text(problem), *order, count},
        builds);
    outcome->verdict = await_outcome(worker, outcome);
    return outcome->verdict;
}
