import functools


def remembered(seconds):
    """Cache a method's results on its object, which has a `clock` and a `cache`."""

    def decorate(method):
        @functools.wraps(method)
        def lookup(self, *args, **options):
            key = (method.__name__, args, tuple(sorted(options)))
            now = self.clock()
            if key not in self.cache or self.cache[key][0] <= now:
                self.cache[key] = (now + seconds, method(self, *args, **options))
            return self.cache[key][1]

        return lookup

    return decorate
