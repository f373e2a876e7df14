import java.time.LocalDate;
import java.time.LocalTime;
import java.time.ZoneId;

/** Something to be told once a day, from a first day on, at a time on the owner's clock. */
public record Reminder(String text, LocalDate firstDay, LocalTime time, ZoneId zone) {}
