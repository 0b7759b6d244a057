import unittest

from almanac import days_in, is_leap


class Years(unittest.TestCase):
    def test_ordinary_years(self):
        self.assertEqual([days_in(2023), days_in(2024)], [365, 366])

    def test_centuries(self):
        self.assertFalse(is_leap(1900), "1900 is not a leap year")
        self.assertTrue(is_leap(2000), "2000 is a leap year")
