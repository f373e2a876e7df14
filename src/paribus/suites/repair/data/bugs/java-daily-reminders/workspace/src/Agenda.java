import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

public final class Agenda {
    public record Entry(Instant at, String text) {}

    private final List<Reminder> reminders = new ArrayList<>();

    public void add(Reminder reminder) {
        reminders.add(reminder);
    }

    public List<Entry> between(Instant from, Instant until) {
        List<Entry> entries = new ArrayList<>();
        for (Reminder reminder : reminders) {
            for (Instant at : Recurrence.between(reminder, from, until)) {
                entries.add(new Entry(at, reminder.text()));
            }
        }
        entries.sort(Comparator.comparing(Entry::at));
        return entries;
    }
}
