public final class CheckoutTest {
    static Stock lamps(int count) {
        Stock stock = new Stock();
        stock.add("lamp", count);
        return stock;
    }

    public static void aSaleLowersTheStock() {
        Stock stock = lamps(3);
        Runner.expect(Checkout.Outcome.SOLD, new Checkout(stock, (who, cents) -> true).buy("ann", "lamp", 2, 500));
        Runner.expect(1, stock.available("lamp"));
    }

    public static void nobodyPaysForWhatIsSoldOut() {
        Checkout checkout = new Checkout(lamps(1), (who, cents) -> {
            throw new AssertionError("charged " + who);
        });
        Runner.expect(Checkout.Outcome.SOLD_OUT, checkout.buy("ann", "lamp", 2, 500));
    }
}
