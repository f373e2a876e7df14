import java.util.HashMap;
import java.util.Map;

public final class Stock {
    private final Map<String, Integer> counts = new HashMap<>();

    public synchronized int available(String sku) {
        return counts.getOrDefault(sku, 0);
    }

    public synchronized void add(String sku, int count) {
        counts.merge(sku, count, Integer::sum);
    }

    public synchronized void remove(String sku, int count) {
        counts.merge(sku, -count, Integer::sum);
    }
}
