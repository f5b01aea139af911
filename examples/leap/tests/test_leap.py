import unittest

from leap import is_leap


class Leap(unittest.TestCase):
    def test_centuries(self) -> None:
        self.assertEqual(list(filter(is_leap, [1900, 2000, 2023, 2024])), [2000, 2024])
