/* Capture and graphs. A graph runs its nodes one after another, in the order of their capture. */
#include "driver.h"

static CUgraph graph_new(enum type type)
{
	static _Atomic uint32_t last_id;
	CUgraph graph = standin_new(sizeof(*graph));

	graph->type = type;
	graph->id = ++last_id;
	return graph;
}

void graph_add(CUgraph graph, const struct work *work)
{
	const struct work *nodes = work->graph ? work->graph->nodes : work;

	for (size_t i = 0; i < (work->graph ? work->graph->count : 1); i++) {
		struct work *grown = reallocarray(graph->nodes, graph->count + 1, sizeof(*grown));

		if (!grown)
			standin_crash("out of memory");
		graph->has_copies |= nodes[i].activity.bytes != 0;
		graph->nodes = grown;
		graph->nodes[graph->count++] = nodes[i];
	}
}

static CUresult begin_capture(CUstream stream)
{
	CUresult result = stream_find(&stream);

	if (result)
		return result;
	if (stream == stream->context->legacy || stream->capture)
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	stream->capture = graph_new(GRAPH);
	return CUDA_SUCCESS;
}

static CUresult end_capture(CUstream origin, CUgraph *graph)
{
	CUresult result = stream_find(&origin);

	if (result)
		return result;
	if (!origin->capture)
		return CUDA_ERROR_ILLEGAL_STATE;
	*graph = origin->capture;
	pthread_mutex_lock(&driver_lock);
	for (CUstream stream = origin->context->streams; stream; stream = stream->next)
		if (stream->capture == *graph)
			stream->capture = NULL;
	pthread_mutex_unlock(&driver_lock);
	return CUDA_SUCCESS;
}

static CUresult update(CUgraphExec handle, CUgraph graph)
{
	CUgraph executable = (CUgraph)handle;

	if (!is(executable, GRAPH_EXEC) || !is(graph, GRAPH))
		return BAD_HANDLE;
	tell_launch(STANDIN_GRAPH_BUILD);
	executable->count = 0;
	graph_add(executable, &(struct work){ .graph = graph });
	return CUDA_SUCCESS;
}

static CUresult instantiate(CUgraphExec *handle, CUgraph graph)
{
	const struct tool *tool = current_call->tool;
	CUgraph executable;

	if (!is(graph, GRAPH))
		return BAD_HANDLE;
	executable = graph_new(GRAPH_EXEC);
	executable->traceable_whole = tool && tool->traces_whole_graphs();
	*handle = (CUgraphExec)executable;
	return update(*handle, graph);
}

static CUresult instantiate_with(CUgraphExec *handle, CUgraph graph,
				 const CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
	char thread[16];

	pthread_getname_np(pthread_self(), thread, sizeof(thread));
	if (parameters && parameters->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD &&
	    parameters->hUploadStream == CU_STREAM_PER_THREAD && !strncmp(thread, "cudalat", 7))
		standin_crash(
			"a graph was uploaded into the default stream of the tracer's thread");
	return instantiate(handle, graph);
}

static CUresult launch(CUgraph graph, CUstream stream)
{
	if (!is(graph, GRAPH_EXEC))
		return BAD_HANDLE;
	tell_launch(graph->has_copies ? STANDIN_GRAPH_WITH_COPIES : STANDIN_GRAPH);

	/* The first node's sleeps are the launch call's too. */
	struct standin_kernel first =
		graph->count ? graph->nodes[0].kernel : (struct standin_kernel){ 0 };

	standin_sleep(first.call_ns);

	CUresult result =
		submit(stream, &(struct work){ .activity.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
					       .activity.graph = graph->id,
					       .graph = graph });

	for (size_t i = 0; !result && i < graph->count; i++) {
		struct work node = graph->nodes[i];

		if (is_value_operation(&node))
			result = submit(stream, &node);
	}
	standin_sleep(first.linger_ns);
	return result;
}

static CUresult destroy(CUgraph graph, enum type type)
{
	if (!is(graph, type))
		return BAD_HANDLE;
	if (current_context())
		await_deferred(&current_context()->all);
	free(graph->nodes);
	free(graph);
	return CUDA_SUCCESS;
}

ENTRY_PTSZ(cuStreamBeginCapture, 10000, begin_capture(hStream), hStream)
ENTRY_PTSZ(cuStreamBeginCapture_v2, 10010, begin_capture(hStream), hStream, mode)
ENTRY_PTSZ(cuStreamEndCapture, 10000, end_capture(hStream, phGraph), hStream, phGraph)
ENTRY(cuGraphInstantiate_v2, 11000, instantiate(phGraphExec, hGraph), phGraphExec, hGraph,
      phErrorNode, logBuffer, bufferSize)
ENTRY(cuGraphInstantiateWithFlags, 11040, instantiate(phGraphExec, hGraph), phGraphExec, hGraph,
      flags)
ENTRY_PTSZ(cuGraphInstantiateWithParams, 12000,
	   instantiate_with(phGraphExec, hGraph, instantiateParams), phGraphExec, hGraph,
	   instantiateParams)
ENTRY(cuGraphExecUpdate_v2, 12000, update(hGraphExec, hGraph), hGraphExec, hGraph, resultInfo)
ENTRY(cuGraphExecKernelNodeSetParams_v2, 12000, (tell_launch(STANDIN_GRAPH_BUILD), CUDA_SUCCESS),
      hGraphExec, hNode, nodeParams)
ENTRY(cuThreadExchangeStreamCaptureMode, 10010, CUDA_SUCCESS, mode)
ENTRY(cuGraphUpload, 11010, submit_marker(hStream), hGraph, hStream)
VARIANT(cuGraphUpload_ptsz, 11010, true, submit_marker(hStream), hGraphExec, hStream)
ENTRY(cuGraphLaunch, 10000, launch((CUgraph)hGraph, hStream), hGraph, hStream)
VARIANT(cuGraphLaunch_ptsz, 10000, true, launch((CUgraph)hGraphExec, hStream), hGraphExec, hStream)
ENTRY(cuGraphConditionalHandleCreate, 12030, ANSWER(pHandle_out, 1), pHandle_out, hGraph, ctx,
      defaultLaunchValue, flags)
ENTRY(cuGraphDestroy, 10000, destroy(hGraph, GRAPH), hGraph)
ENTRY(cuGraphExecDestroy, 10000, destroy((CUgraph)hGraphExec, GRAPH_EXEC), hGraphExec)
