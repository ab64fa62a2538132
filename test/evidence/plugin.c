/* Built twice, with frames of different sizes at the same addresses. */
#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

void call_through_plugin(void (*function)(void));

void call_through_plugin(void (*function)(void))
{
	char frame[FRAME_BYTES];

	function();
	__asm__ volatile("" : : "r"(frame) : "memory");
}
