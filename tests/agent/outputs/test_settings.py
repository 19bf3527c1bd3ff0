import pytest

from firmware_bridge.errors import InputError
from tests.support.publishing import make_config

PLACES = {
    "device.id": lambda text: {"device": {"id": text}},
    "channel.name": lambda text: {"channel": [{"name": text}]},
    "sparkplug.group_id": lambda text: {"sparkplug": {"group_id": text}},
    "sparkplug.node_id": lambda text: {"sparkplug": {"group_id": "g", "node_id": text}},
    "sparkplug.primary_host": lambda text: {"sparkplug": {"group_id": "g", "primary_host": text}},
}
LOGIN = {"username": "pump", "password_file": "secret"}


@pytest.mark.parametrize("place", PLACES)
def test_an_id_must_be_one_topic_level(tmp_path, place):
    for text in ("a/b", "a+", "#", "", " ", "a\nb", "a\0", "x" * 65):
        with pytest.raises(InputError, match=place):
            make_config(tmp_path, **PLACES[place](text))
    make_config(tmp_path, **PLACES[place]("Pumpe Süd 7"))


@pytest.mark.parametrize("host", ["broker.example", "192.0.2.1", "127.0.0.1.example"])
def test_a_password_is_not_sent_in_clear_beyond_loopback(tmp_path, host):
    with pytest.raises(InputError, match="clear text"):
        make_config(tmp_path, mqtt={"host": host, **LOGIN})
    make_config(tmp_path, mqtt={"host": host, "tls": True, **LOGIN})
    make_config(tmp_path, mqtt={"host": host, "allow_cleartext_password": True, **LOGIN})


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "::1"])
def test_loopback_needs_no_tls(tmp_path, host):
    assert not make_config(tmp_path, mqtt={"host": host, **LOGIN}).mqtt.uses_tls


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"port": None}, (False, 1883)),
        ({"port": None, "tls": True}, (True, 8883)),
        ({"port": None, "ca_file": "ca.pem"}, (True, 8883)),
        ({"port": 8883}, (True, 8883)),
        ({"port": 8883, "tls": False}, (False, 8883)),
    ],
)
def test_port_and_tls_follow_each_other(tmp_path, keys, expected):
    mqtt = make_config(tmp_path, mqtt=keys).mqtt
    assert (mqtt.uses_tls, mqtt.tcp_port) == expected


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"host": "mqtt://broker"}, "name alone"),
        ({"host": "broker:1883"}, "mqtt.port"),
        ({"password_file": "secret"}, "mqtt.username"),
        ({"key_file": "key.pem"}, "mqtt.cert_file"),
        ({"tls": False, "ca_file": "ca.pem"}, "mqtt.tls is false"),
        ({**LOGIN, "password_credential": "mqtt"}, "not both"),
    ],
)
def test_contradictions_are_refused_with_the_mend(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        make_config(tmp_path, mqtt=keys)
