"""A project with a bug for an agent to fix: 1900 was no leap year."""


def is_leap(year: int) -> bool:
    return year % 4 == 0
