import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalTime;
import java.time.ZoneId;
import java.util.List;

public final class AgendaTest {
    static List<String> due(String zone, String firstDay, String time, String from, String until) {
        Agenda agenda = new Agenda();
        agenda.add(new Reminder("pills", LocalDate.parse(firstDay), LocalTime.parse(time), ZoneId.of(zone)));
        return agenda.between(Instant.parse(from + "T00:00:00Z"), Instant.parse(until + "T00:00:00Z"))
                .stream().map(entry -> entry.at().toString()).toList();
    }

    public static void repeatsEveryDay() {
        Runner.expect(List.of("2021-01-05T08:00:00Z", "2021-01-06T08:00:00Z"),
                due("Europe/Berlin", "2021-01-01", "09:00", "2021-01-05", "2021-01-07"));
    }

    public static void isSilentBeforeItsFirstDay() {
        Runner.expect(List.of(), due("UTC", "2021-02-01", "09:00", "2021-01-05", "2021-01-07"));
    }
}
