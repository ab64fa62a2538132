/** Threads of a JVM that launch, and then compute, allocate, overflow and sleep. */
public class Stress {
    static native void start();

    static native int launchAndSleep();

    static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    static void work(int round) throws InterruptedException {
        long[][] garbage = new long[100][1000];
        if (launchAndSleep() != 0 || fibonacci(24) != 46368 || garbage[round % 100][7] != 0)
            Runtime.getRuntime().halt(99);
        try {
            if (round % 16 == 0) overflow(0);
        } catch (StackOverflowError expected) {
            Thread.sleep(1);
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        start();
        for (int i = 0; i < 4; i++) {
            Thread thread = new Thread(() -> {
                try {
                    for (int round = 0; ; round++) work(round);
                } catch (InterruptedException unexpected) {
                    Runtime.getRuntime().halt(99);
                }
            });
            thread.setDaemon(true);
            thread.start();
        }
        System.out.println("ready");
        System.in.readAllBytes();
    }
}
