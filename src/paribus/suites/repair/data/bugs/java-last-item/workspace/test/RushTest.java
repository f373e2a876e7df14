import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

public final class RushTest {
    public static void theLastLampIsSoldOnce() throws InterruptedException {
        Stock stock = CheckoutTest.lamps(1);
        List<String> charged = new CopyOnWriteArrayList<>();
        Checkout[] checkout = new Checkout[1];
        Thread bob = new Thread(() -> checkout[0].buy("bob", "lamp", 1, 500));
        checkout[0] = new Checkout(stock, (who, cents) -> {
            charged.add(who);
            if (who.equals("ann")) {
                bob.start();
                while (bob.getState() == Thread.State.RUNNABLE) Thread.yield();
            }
            return true;
        });
        checkout[0].buy("ann", "lamp", 1, 500);
        bob.join();
        Runner.expect(List.of("ann"), charged);
        Runner.expect(0, stock.available("lamp"));
    }
}
