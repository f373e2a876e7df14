import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Objects;

/** Runs the public static methods of the named classes, and reports them as TAP. */
public final class Runner {
    static void expect(Object expected, Object actual) {
        if (!Objects.equals(expected, actual)) {
            throw new AssertionError("expected " + expected + ", got " + actual);
        }
    }

    public static void main(String[] names) throws Exception {
        int count = 0;
        int status = 0;
        for (String name : names) {
            for (Method test : Class.forName(name).getDeclaredMethods()) {
                if (!Modifier.isPublic(test.getModifiers())) continue;
                String title = ++count + " - " + name + "." + test.getName();
                try {
                    test.invoke(null);
                    System.out.println("ok " + title);
                } catch (InvocationTargetException failure) {
                    System.out.println("not ok " + title + "\n# " + failure.getCause());
                    status = 1;
                }
            }
        }
        System.out.println("1.." + count);
        System.exit(status);
    }
}
