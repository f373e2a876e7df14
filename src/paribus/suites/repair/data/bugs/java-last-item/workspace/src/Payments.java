public interface Payments {
    /** Returns false if the card is declined, and throws if the bank cannot be reached. */
    boolean charge(String customer, int cents);
}
