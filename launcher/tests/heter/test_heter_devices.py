import pytest

from scull.errors import UsageError
from scull.heter.devices import Device, choose


@pytest.mark.parametrize(
    ("label", "replica", "count", "environment", "expected"),
    [
        ("cpu", 0, 4, {}, Device()),
        ("gpu", 0, 0, {"FLAGS_selected_gpus": "0"}, Device()),
        ("gpu", 0, 4, {}, Device("gpu", 0)),
        ("gpu:2", 0, 4, {}, Device("gpu", 2)),
        ("gpu:2", 3, 4, {}, Device("gpu", 1)),
        ("gpu:4", 0, 4, {}, Device()),
        ("gpu:1", 0, 4, {"FLAGS_selected_gpus": "2,3"}, Device("gpu", 3)),
        ("xpu", 1, 4, {"FLAGS_selected_xpus": "3", "FLAGS_selected_gpus": "1"}, Device("xpu", 3)),
    ],
)
def test_a_stage_takes_its_device_or_the_cpu(label, replica, count, environment, expected):
    assert choose(label, replica, count, environment) == expected


@pytest.mark.parametrize("selection", ["4", "first", "-1"])
def test_a_selection_must_name_devices_that_exist(selection):
    with pytest.raises(UsageError, match="FLAGS_selected_gpus"):
        choose("gpu", 0, 4, {"FLAGS_selected_gpus": selection})
