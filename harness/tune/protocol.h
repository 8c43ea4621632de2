/* What passes between the command and its worker, which is the same executable. The command sends a
 * call, and then each kernel with its image. The worker answers with notices. */
#ifndef GM_TUNE_PROTOCOL_H
#define GM_TUNE_PROTOCOL_H

#include "harness/tune/worker.h"

enum { GM_WORKER_SOCKET = 3 };

typedef struct gm_worker_call {
    int device, sms;
    gm_long_label problem;
    gm_order order;
    int count;
} gm_worker_call;

typedef struct gm_sent_kernel {
    gm_label config;
    gm_binary binary; /* only the size of its image has meaning */
} gm_sent_kernel;

typedef struct gm_notice {
    enum { GM_PREPARING, GM_LAUNCHING, GM_FINISHED } stage;
    double patience; /* when launching: the seconds within which the next notice is due */
} gm_notice;         /* the last is followed by a gm_outcome */

bool gm_socket_send(int socket, const void *data, size_t size);
bool gm_socket_receive(int socket, void *data, size_t size);

#endif
