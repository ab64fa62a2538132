// Goroutines that launch, and then compute, grow their stacks and sleep.
package main

// void Java_Stress_start(void);
// int Java_Stress_launchAndSleep(void);
// #include <signal.h>
// static void mask_sigurg(int how) {
// 	sigset_t set;
// 	sigemptyset(&set);
// 	sigaddset(&set, SIGURG);
// 	pthread_sigmask(how, &set, 0);
// }
// /* Go's own preemption could interrupt the sleep. */
// static int launch_and_sleep(void) {
// 	mask_sigurg(SIG_BLOCK);
// 	int result = Java_Stress_launchAndSleep();
// 	mask_sigurg(SIG_UNBLOCK);
// 	return result;
// }
import "C"

import (
	"fmt"
	"io"
	"os"
	"time"
)

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func work() {
	for {
		result := make(chan int)
		go func() { result <- fibonacci(24) }()
		if C.launch_and_sleep() != 0 || <-result != 46368 {
			os.Exit(99)
		}
		time.Sleep(300 * time.Microsecond)
	}
}

func main() {
	C.Java_Stress_start()
	for i := 0; i < 4; i++ {
		go work()
	}
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
}
