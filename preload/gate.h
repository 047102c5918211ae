/*
 * The gate that every launch passes: gate_admit before the driver's call, and gate_finish after it.
 *
 * A launch that breaks a launch rule is handed to the driver all the same, and reported once the driver has refused
 * it. So nothing is refused on size that the driver would accept, and the program gets the driver's own code.
 */
#ifndef PRELOAD_GATE_H
#define PRELOAD_GATE_H

#include "preload/driver.h"
#include "preload/request.h"

/* The code to refuse the launch with, or CUDA_SUCCESS. */
CUresult gate_admit(struct request *request);
void gate_follow_up(struct request *request, const char *call, CUresult result);

/* Returns `result`, the driver's. */
static inline CUresult gate_finish(struct request *request, const char *call, CUresult result)
{
    if (__builtin_expect(result != CUDA_SUCCESS || request->stage != STAGE_COUNTED, 0))
        gate_follow_up(request, call, result);
    return result;
}

/* Reports the launch rule that made the driver turn down a graph's node with `result`. False if there is none. */
bool gate_explain(struct request *request, CUresult result);

CUresult gate_capture_began(CUresult result);
CUresult gate_end_capture(__typeof__(cuStreamEndCapture) *real, CUstream stream, CUstream meant, CUgraph *graph);
bool gate_has_captures(void);
bool gate_is_capturing(CUstream stream);

void gate_pause(void);
void gate_resume(void);
bool gate_is_paused(void);

#endif
