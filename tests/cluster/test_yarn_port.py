"""The `yarn` port, in bytes of the tests' own making. tests/interop has Hadoop's real clients."""

import socket
import struct
from collections import defaultdict
from xml.etree import ElementTree

import psutil
import pytest

from harness import DEADLINE, Network

CLIENT = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
HA = "org.apache.hadoop.ha.HAServiceProtocol"
FINISHED, KILLED = 6, 8


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def delimited(data):
    return varint(len(data)) + data


def pack(fields):
    """A protobuf message from {number: int, text, bytes or message}."""
    packed = b""
    for number, value in fields.items():
        if isinstance(value, int):
            packed += varint(number << 3) + varint(value)
        else:
            data = pack(value) if isinstance(value, dict) else value
            packed += varint(number << 3 | 2)
            packed += delimited(data.encode() if isinstance(data, str) else data)
    return packed


def take_varint(data):
    end = next(i for i, byte in enumerate(data) if byte < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[:end])), data[end:]


def take_delimited(data):
    size, data = take_varint(data)
    return data[:size], data[size:]


def unpack(data):
    """{number: [int or bytes, ...]}."""
    takers = {0: take_varint, 2: take_delimited, 5: lambda rest: (rest[:4], rest[4:])}
    fields = defaultdict(list)
    while data:
        tag, data = take_varint(data)
        value, data = takers[tag & 7](data)
        fields[tag >> 3].append(value)
    return fields


class Refusal(Exception):
    pass


class Port:
    def __init__(self, connection):
        self._socket, self._input = connection, connection.makefile("rb")
        self._socket.sendall(b"hrpc\x09\x00\x00")
        self._send({1: 2, 2: 0, 3: 5, 4: b""}, {2: {1: "kim"}})

    def _send(self, *messages):
        frame = b"".join(delimited(pack(message)) for message in messages)
        self._socket.sendall(struct.pack(">I", len(frame)) + frame)

    def call(self, method, request=None, protocol=CLIENT):
        self._send({1: 2, 2: 0, 3: 2, 4: b""}, {1: method, 2: protocol, 3: 1}, request or {})
        [size] = struct.unpack(">I", self._input.read(4))
        packed, rest = take_delimited(self._input.read(size))
        header = unpack(packed)
        assert header[1] == [1], "it answers this call"
        if header[2] != [0]:
            raise Refusal(f"{header[4][0].decode().rpartition('.')[2]}: {header[5][0].decode()}")
        return unpack(take_delimited(rest)[0])

    def submit(self, command, application=None, extra=None):
        application = application or self.call("getNewApplication")[1][0]
        self.call("submitApplication", {1: {1: application, 5: {5: command}, **(extra or {})}})
        return application

    def state(self, application):
        return unpack(self.call("getApplicationReport", {1: application})[1][0])[8][0]


@pytest.fixture
def serve(make_cluster, cleanup):
    """Returns a cluster with `yarn` ports, and a function that connects to one."""

    def make(allow=None, **options):
        network = Network()
        ports = {f"rm.{rm}.yarn": network.reserve() for rm in ("rm1", "rm2")}
        cluster = make_cluster(network=network, settings=ports | {"yarn.allow": allow}, **options)

        def connect(rm=None):
            address = ports[f"rm.{rm or cluster.active()}.yarn"]
            return Port(cleanup.enter_context(socket.create_connection(address, DEADLINE)))

        return cluster, connect

    return make


def test_the_port_is_off_unless_set(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, settings={"yarn.allow": "read, submit, admin"})
    sockets = psutil.Process(cluster["rm1"].pid).connections()
    listening = [tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN]
    assert listening == [cluster.addresses["rm1"]]
    assert "add `yarn = HOST:PORT`" in cluster.run("yarn-site", status=2).stderr


@pytest.mark.parametrize(
    ("allow", "allowed"),
    [
        (None, {"read"}),
        ("submit", {"read", "submit"}),
        ("admin", {"read", "kill any", "transition"}),
    ],
)
def test_yarn_allow_says_what_may_be_done(serve, allow, allowed):
    cluster, connect = serve(allow, nodes=0)
    port, job = connect(), cluster.submit("true")
    actions = {
        "read": lambda: port.call("getApplications"),
        "submit": lambda: port.submit("true"),
        "kill any": lambda: port.call("forceKillApplication", {1: {1: job, 2: 0}}),
        "transition": lambda: port.call("transitionToActive", protocol=HA),
    }
    for name, action in actions.items():
        if name in allowed:
            action()
        else:
            with pytest.raises(Refusal, match=r"^(Yarn|AccessControl)Exception: .*yarn\.allow"):
                action()
    assert [each["state"] for each in cluster.json("list")] == [
        "KILLED" if "kill any" in allowed else "PENDING",
        *["PENDING"] * ("submit" in allowed),
    ]
    assert ("can run commands" in cluster.log("rm1")) == ("submit" in allowed)


def test_an_application_keeps_its_id_through_a_failover(serve):
    cluster, connect = serve("submit")
    old, standby = cluster.active(), connect(cluster.standbys()[0])
    with pytest.raises(Refusal, match=r"^StandbyException"):
        standby.call("getClusterMetrics")
    assert standby.call("getServiceStatus", protocol=HA)[1] == [2]

    command = f"echo ran >>{cluster.dir}/runs; echo said ><LOG_DIR>/stdout"
    application, sleeper = connect().submit(command), connect().submit("sleep 600")
    cluster.kill(old)
    cluster.active(other_than=old)
    port = standby
    assert port.call("getServiceStatus", protocol=HA)[1] == [1]
    port.submit(command, application)
    port.call("forceKillApplication", {1: sleeper})
    cluster.run("wait", 1)
    assert (port.state(application), port.state(sleeper)) == (FINISHED, KILLED)
    assert (cluster.dir / "runs").read_text() == "ran\n"
    assert cluster.run("logs", 1).stdout == "said\n"
    listed = [unpack(report)[1][0] for report in port.call("getApplications")[1]]
    assert listed == [sleeper, application]


def test_refusals_are_of_a_class_that_clients_do_not_retry(serve):
    cluster, connect = serve("submit", nodes=0)
    port = connect()
    for words, action in {
        "does not serve getContainers": lambda: port.call("getContainers"),
        "does not serve submit": lambda: port.call("submit", protocol="minirm.Client"),
        "unmanaged": lambda: port.submit("true", extra={7: 1}),
        "malformed": lambda: port.call("submitApplication", {1: b"\xff"}),
        "past the limit of 131071": lambda: port.submit("x" * 2**17),
        "past the limit of 4194304": lambda: port.submit("x" * 2**25),
    }.items():
        with pytest.raises(Refusal, match=f"^YarnException: .*{words}"):
            action()
    with pytest.raises(Refusal, match=r"^ApplicationNotFoundException"):
        port.state({1: 1, 2: 0})
    assert cluster.json("list") == []


def test_yarn_site_names_addresses_that_a_client_can_dial(sandbox):
    (sandbox.dir / "minirm.conf").write_text(
        "[cluster]\nid = c\nkey-file = key\n[zookeeper]\nservers = zk.test\n"
        "[rm.a]\naddress = a.test:1\nyarn = 0.0.0.0:2\n"
        "[rm.b]\naddress = b.test:1\nyarn = [::1]:3\n"
        "[rm.c]\naddress = c.test:1\n"
    )
    result = sandbox.execute("minirm", "yarn-site", "--config", "minirm.conf")
    site = {each[0].text: each[1].text for each in ElementTree.fromstring(result.stdout)}
    assert site["yarn.resourcemanager.ha.rm-ids"] == "a,b"
    assert site["yarn.resourcemanager.address.a"] == "a.test:2"
    assert site["yarn.resourcemanager.admin.address.b"] == "[::1]:3"
    assert "no `yarn` port is set for c" in result.stderr
