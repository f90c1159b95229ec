"""Numbers as times. The whole column decides what they mean, since one number seldom can."""

import numpy as np

from purlrec.data.timeline import SECONDS_PER_DAY

_COMPACT_FORMS = ("YYYYMMDD", "YYYYMMDDhhmm", "YYYYMMDDhhmmss")
_UNIX_UNITS = ("seconds", "milliseconds", "microseconds", "nanoseconds")
# In seconds this is the year 5138, and in the next finer unit it is 1973.
_LARGEST_SECONDS = 1e11
_PLAUSIBLE_YEARS = (1900, 2100)
# A date in a cell that has lost its format counts days from 1899-12-30. These are 1982 and 2064.
EXCEL_DAYS = "Excel's day numbers"
_PLAUSIBLE_EXCEL_DAYS = (30_000, 60_000)
_EXCEL_DAY_OF_1970 = 25_569


def days_from_numbers(numbers: np.ndarray) -> tuple[np.ndarray, str]:
    """Each number's day, NaN if it has none, and the name of the form in which they were read."""
    typical = float(np.quantile(numbers, 0.5, method="higher"))
    for form in _COMPACT_FORMS:
        if _PLAUSIBLE_YEARS[0] <= typical / 10 ** (len(form) - 4) < _PLAUSIBLE_YEARS[1]:
            days = _compact_days(numbers, digits=len(form))
            # Unix times of the same size spell a date only by chance: 1 in 27 at most.
            if np.isfinite(days).mean() >= 0.5:
                return days, f"{form} dates"
    if _PLAUSIBLE_EXCEL_DAYS[0] <= numbers.min() <= numbers.max() <= _PLAUSIBLE_EXCEL_DAYS[1]:
        return np.round(
            (numbers - _EXCEL_DAY_OF_1970) * SECONDS_PER_DAY
        ) / SECONDS_PER_DAY, EXCEL_DAYS
    step = sum(abs(typical) >= _LARGEST_SECONDS * 1000**n for n in range(len(_UNIX_UNITS) - 1))
    return numbers / 1000**step / SECONDS_PER_DAY, f"Unix {_UNIX_UNITS[step]}"


def _compact_days(numbers: np.ndarray, digits: int) -> np.ndarray:
    """The days of numbers such as 20110301, and NaN for those that spell no date."""
    fits = (numbers >= 10 ** (digits - 1)) & (numbers < 10**digits) & (numbers % 1 == 0)
    stamps = np.where(fits, numbers, 0).astype(np.int64) * 10 ** (14 - digits)
    month, day, hour, minute, second = (stamps // 100**place % 100 for place in (4, 3, 2, 1, 0))
    months = ((stamps // 100**5 - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    fits &= (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    fits &= (hour < 24) & (minute < 60) & (second < 60)
    seconds = dates.astype(np.int64) * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second
    return np.where(fits, seconds / SECONDS_PER_DAY, np.nan)
