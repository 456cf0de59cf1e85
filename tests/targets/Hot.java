// Spends its time in hotMethod, which main calls through middle, for the given number of rounds.
// With a second argument, it says that it is warm after those, and goes on until it is ended.
public class Hot {
	static volatile long sink;

	static long hotMethod(long sum) {
		for (int i = 0; i < 200000; i++)
			sum = sum * 31 + (sum >>> 7) + i;
		return sum;
	}

	static long middle(long sum) {
		return hotMethod(sum) + 1;
	}

	public static void main(String[] arguments) {
		for (int round = Integer.parseInt(arguments[0]); round > 0; round--)
			sink = middle(sink);
		if (arguments.length == 1)
			return;
		System.out.println("warm");
		for (;;)
			sink = middle(sink);
	}
}
