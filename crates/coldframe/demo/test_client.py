import unittest
from unittest.mock import Mock

from client import fetch_with_retry


class Retry(unittest.TestCase):
    def test_network_errors_are_retried(self):
        fetch = Mock(side_effect=[TimeoutError(), ConnectionError(), "page"])
        self.assertEqual(fetch_with_retry(fetch), "page")
