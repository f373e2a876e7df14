public final class PaymentFailureTest {
    public static void aDeclinedCardKeepsTheStock() {
        Stock stock = CheckoutTest.lamps(2);
        Runner.expect(Checkout.Outcome.DECLINED, new Checkout(stock, (who, cents) -> false).buy("ann", "lamp", 2, 500));
        Runner.expect(2, stock.available("lamp"));
    }

    public static void anUnreachableBankKeepsTheStock() {
        Stock stock = CheckoutTest.lamps(1);
        Checkout checkout = new Checkout(stock, (who, cents) -> {
            throw new IllegalStateException("no answer");
        });
        try {
            checkout.buy("ann", "lamp", 1, 500);
            throw new AssertionError("the failure was swallowed");
        } catch (IllegalStateException expected) {
            Runner.expect(1, stock.available("lamp"));
        }
    }

    public static void aRushStillSellsTheLastLampOnce() throws InterruptedException {
        RushTest.theLastLampIsSoldOnce();
    }
}
