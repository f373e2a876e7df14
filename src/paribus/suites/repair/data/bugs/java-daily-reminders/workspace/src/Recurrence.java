import java.time.Duration;
import java.time.Instant;
import java.time.ZonedDateTime;
import java.util.ArrayList;
import java.util.List;

final class Recurrence {
    /** The times at which a reminder is due, from {@code from} and before {@code until}. */
    static List<Instant> between(Reminder reminder, Instant from, Instant until) {
        List<Instant> times = new ArrayList<>();
        Instant due = ZonedDateTime.of(reminder.firstDay(), reminder.time(), reminder.zone()).toInstant();
        while (due.isBefore(until)) {
            if (!due.isBefore(from)) times.add(due);
            due = due.plus(Duration.ofDays(1));
        }
        return times;
    }
}
