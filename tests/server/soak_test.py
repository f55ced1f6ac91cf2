"""A few seconds of the soak."""

import unittest

from tests.server.soak import soak


class SoakTest(unittest.TestCase):
    def test_200_clients(self):
        done = soak(seconds=3)
        for kind in ("whole", "streamed", "slow", "left", "cut", "nonsense"):
            self.assertGreater(done[kind], 100, kind)
