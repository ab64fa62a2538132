/* Finds NCCL's collectives in the payloads of its NVTX ranges. */
#ifndef EVIDENCE_NCCL_H
#define EVIDENCE_NCCL_H

#include <stddef.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtPayload.h>

/* A GPU that this process uses. */
void nccl_note_device(uint8_t id);

/* NCCL describes each payload before its first use. */
void nccl_learn_schema(const nvtxPayloadSchemaAttr_t *schema);

/* `function` names the range, such as "ncclAllReduce"; it is empty at a range's end. */
void nccl_read_payload(const char *function, const nvtxPayloadData_t *payload);

#endif
