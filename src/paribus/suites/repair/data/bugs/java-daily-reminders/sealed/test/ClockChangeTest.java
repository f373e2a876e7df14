import java.util.List;

public final class ClockChangeTest {
    public static void returnsToItsTimeAfterASkippedHour() {
        Runner.expect(List.of("2021-03-30T00:30:00Z"),
                AgendaTest.due("Europe/Berlin", "2021-03-01", "02:30", "2021-03-30", "2021-03-31"));
    }

    public static void isDueOnceOnEachSideOfAutumn() {
        Runner.expect(List.of("2021-11-06T13:00:00Z", "2021-11-07T14:00:00Z"),
                AgendaTest.due("America/New_York", "2021-07-01", "09:00", "2021-11-06", "2021-11-08"));
    }
}
