// A Java program whose calls are known: each is on a line that has the callee's name.
//
//     Shop calls [ROUNDS]    virtual calls, recursion, inlining, stubs, system calls, exceptions
//     Shop reload [ROUNDS]   classes that are compiled and unloaded, one in place of another
//     Shop chase [ROUNDS]    random reads of a large array
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

public class Shop {
    interface Item {
        long price(long seed) throws IOException;
    }

    static final class Book implements Item {
        public long price(long seed) {
            return descend(seed, 20);
        }
    }

    static final class Box implements Item {
        final long[] from = new long[2048];

        public long price(long seed) {
            long[] to = new long[from.length];
            System.arraycopy(from, 0, to, 0, from.length);
            return seed + to[(int) (seed & 1023)];
        }
    }

    static final class Tape implements Item {
        final byte[] block = new byte[4096];
        final InputStream zeros;

        Tape() throws IOException {
            zeros = new FileInputStream("/dev/zero");
        }

        public long price(long seed) throws IOException {
            return seed + zeros.read(block);
        }
    }

    static final class Refund implements Item {
        static final IOException REFUSED = new IOException();

        public long price(long seed) throws IOException {
            if ((seed & 63) == 0) throw REFUSED;
            return seed;
        }
    }

    static long descend(long seed, int depth) {
        if (depth == 0) return stir(seed);
        return descend(seed + 1, depth - 1) ^ depth;
    }

    // Small enough for every compiler to inline.
    static long stir(long seed) {
        for (long turn = 0; turn < 2000; turn++) seed = seed * 31 + (seed >>> 7);
        return seed;
    }

    static long sell(Item[] items, long seed) {
        for (Item item : items) {
            try {
                seed += item.price(seed);
            } catch (IOException refused) {
                seed++;
            }
        }
        return seed;
    }

    static long calls(long rounds) throws IOException {
        Item[] items = {new Book(), new Box(), new Tape(), new Refund()};
        long seed = 1;
        for (long round = 0; round < rounds; round++) seed = sell(items, seed + round);
        return seed;
    }

    // Loaded as PlugA and as PlugB, which differ in nothing else.
    public static final class PlugX implements LongUnaryOperator {
        public long applyAsLong(long seed) {
            for (int turn = 0; turn < 2000; turn++) seed = seed * 37 + (seed >>> 5);
            return seed;
        }
    }

    static final class Loader extends ClassLoader {
        LongUnaryOperator plug(String name) throws Exception {
            byte[] bytes = Shop.class.getResourceAsStream("Shop$PlugX.class").readAllBytes();
            String text = new String(bytes, StandardCharsets.ISO_8859_1).replace("PlugX", name);
            bytes = text.getBytes(StandardCharsets.ISO_8859_1);
            Class<?> loaded = defineClass(null, bytes, 0, bytes.length);
            return (LongUnaryOperator) loaded.getConstructor().newInstance();
        }
    }

    static long usePlugA(long seed, int turns) throws Exception {
        LongUnaryOperator plug = new Loader().plug("PlugA");
        for (int turn = 0; turn < turns; turn++) seed = plug.applyAsLong(seed);
        return seed;
    }

    static long usePlugB(long seed, int turns) throws Exception {
        LongUnaryOperator plug = new Loader().plug("PlugB");
        for (int turn = 0; turn < turns; turn++) seed = plug.applyAsLong(seed);
        return seed;
    }

    static long reload(long rounds) throws Exception {
        long seed = 1;
        for (long round = 0; round < rounds; round++) {
            int turns = round % 8 == 0 ? 200_000 : 10_000;
            seed = round % 3 == 0 ? usePlugA(seed, turns) : usePlugB(seed, turns);
            System.gc();
        }
        return seed;
    }

    static int follow(int[] next, int at) {
        for (int step = 0; step < 1 << 16; step++) {
            at = (next[at] + at * 1664525 + 1) & (next.length - 1);
        }
        return at;
    }

    static long chase(long rounds) {
        int[] next = new int[16 << 20];
        int at = follow(next, follow(next, 0));
        System.out.println("warm");
        for (long round = 0; round < rounds; round++) at = follow(next, at);
        return at;
    }

    public static void main(String[] words) throws Exception {
        long rounds = words.length > 1 ? Long.parseLong(words[1]) : Long.MAX_VALUE, result = 0;
        System.out.println("ready");
        if (words[0].equals("calls")) result = calls(rounds);
        if (words[0].equals("reload")) result = reload(rounds);
        if (words[0].equals("chase")) result = chase(rounds);
        System.exit(result == 42 ? 1 : 0);
    }
}
