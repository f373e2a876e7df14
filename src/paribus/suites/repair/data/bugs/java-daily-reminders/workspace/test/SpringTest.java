import java.util.List;

public final class SpringTest {
    public static void staysAtNineInApril() {
        Runner.expect(List.of("2021-04-01T07:00:00Z"),
                AgendaTest.due("Europe/Berlin", "2021-03-01", "09:00", "2021-04-01", "2021-04-02"));
    }
}
