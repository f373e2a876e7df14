public final class Checkout {
    public enum Outcome { SOLD, SOLD_OUT, DECLINED }

    private final Stock stock;
    private final Payments payments;

    public Checkout(Stock stock, Payments payments) {
        this.stock = stock;
        this.payments = payments;
    }

    public Outcome buy(String customer, String sku, int count, int unitCents) {
        if (stock.available(sku) < count) return Outcome.SOLD_OUT;
        if (!payments.charge(customer, count * unitCents)) return Outcome.DECLINED;
        stock.remove(sku, count);
        return Outcome.SOLD;
    }
}
