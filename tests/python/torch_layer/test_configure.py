"""gemmill.configure: ops on a GPU that is shared with other kernels."""

from unittest import mock

from common import Case, device, gemmill, normal, values_of
from gemmill import _contexts
from gemmill._torch import launch

DEFAULTS = {"sms": None, "dependent_launch": True}


def options_that_planned(part):
    return [options for (_, options), text in _contexts.plans if part in text]


class Configure(Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(gemmill.configure, **DEFAULTS)

    def test_results_stay_right(self):
        x = normal(200, 256)
        for format in ("fp8-row", "mxfp4"):
            weight = gemmill.cast(normal(384, 256), format)
            gemmill.configure(**DEFAULTS)
            expected = gemmill.linear(x, weight).float()
            for settings in ({"sms": 1}, {"sms": 3}, {"sms": 9999}, {"dependent_launch": False}):
                with self.subTest((format, settings)):
                    gemmill.configure(**DEFAULTS | settings)
                    self.assert_near(gemmill.linear(x, weight), expected)

    def test_a_repeated_call_follows_the_settings_and_plans_once_for_each(self):
        x, weight = gemmill.cast(normal(3, 96), "fp8-row"), gemmill.cast(normal(40, 96), "fp8-row")
        product = values_of(x) @ values_of(weight).t()
        for sms in (None, None, 5, 5, None, 5):
            gemmill.configure(sms=sms)
            self.assert_near(gemmill.linear(x, weight), product)
        planned = options_that_planned(",n=40,k=96,")
        self.assertEqual(planned, ["dependent-launch=1", "dependent-launch=1,sms=5"])

    def test_a_call_changes_only_the_settings_that_it_is_given(self):
        gemmill.configure(sms=6)
        gemmill.configure(dependent_launch=False)
        gemmill.linear(normal(3, 96), normal(24, 96))
        self.assertEqual(options_that_planned(",n=24,k=96,"), ["dependent-launch=0,sms=6"])

    def test_a_repeated_call_follows_the_sms_of_a_green_context(self):
        x, weight = normal(3, 96), normal(32, 96)
        used = []
        for sms in (0, 0, 8, 8, 0, 8):
            with (
                mock.patch.object(device, "_sm_limit", return_value=sms),
                mock.patch.object(launch, "_launch", wraps=launch._launch) as spy,
            ):
                self.assert_near(gemmill.linear(x, weight), x.float() @ weight.float().t())
            used.append(repr(spy.call_args.args[0]))
        self.assertEqual([*map(used.index, used)], [0, 0, 2, 2, 0, 2])
        planned = options_that_planned(",n=32,k=96,")
        self.assertEqual(planned, ["dependent-launch=1", "dependent-launch=1,sms=8"])

    def test_a_bad_setting_is_refused_at_once(self):
        for sms in (0, -4, 2**31, True):
            with self.subTest(sms), self.assertRaisesRegex(ValueError, "^sms is .* positive"):
                gemmill.configure(sms=sms)
        with self.assertRaises(TypeError):
            gemmill.configure(sms=1.5)
        with self.assertRaisesRegex(TypeError, "^dependent_launch is 'no'"):
            gemmill.configure(dependent_launch="no")
        with self.assertRaisesRegex(TypeError, "^batch_invariant is 1"):
            gemmill.configure(batch_invariant=1)
