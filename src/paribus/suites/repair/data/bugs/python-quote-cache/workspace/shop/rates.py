PER_100_USD = {"USD": 100, "EUR": 90, "GBP": 80}
DISCOUNT_PERCENT = {"retail": 0, "trade": 10, "partner": 25}


def convert(cents, currency):
    return cents * PER_100_USD[currency] // 100


def discounted(cents, tier):
    return cents * (100 - DISCOUNT_PERCENT[tier]) // 100
