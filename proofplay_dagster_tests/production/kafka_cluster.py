"""Three Kafka nodes on loopback, which clients and each other reach over TLS, with passwords."""

import ipaddress
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from proofplay_dagster.local import kafka
from proofplay_dagster.local.ports import LOOPBACK, free_port
from proofplay_dagster_tests.local.waiting import eventually

NODES = (1, 2, 3)
PROPERTIES = """
process.roles=broker,controller
node.id={node}
controller.quorum.voters={voters}
log.dirs=data
listeners=BROKER://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
advertised.listeners=BROKER://127.0.0.1:{port}
inter.broker.listener.name=BROKER
controller.listener.names=CONTROLLER
listener.security.protocol.map=BROKER:SASL_SSL,CONTROLLER:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location=../key.pem
ssl.truststore.type=PEM
ssl.truststore.location=../ca.pem
sasl.enabled.mechanisms=PLAIN
listener.name.broker.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
sasl.mechanism.inter.broker.protocol=PLAIN
sasl.mechanism.controller.protocol=PLAIN
listener.name.broker.plain.sasl.jaas.config={plain}
listener.name.controller.plain.sasl.jaas.config={plain}
listener.name.broker.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
auto.create.topics.enable=false
offsets.topic.num.partitions=1
broker.session.timeout.ms=5000
broker.heartbeat.interval.ms=500
num.network.threads=1
num.io.threads=2
log.cleaner.dedupe.buffer.size=4194304
"""


def write_certificate(folder):
    """`ca.pem`, a certificate for 127.0.0.1 that signs itself, and `key.pem`, which has its key too."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=throwaway")
    day, now = timedelta(days=1), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))]), False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "ca.pem").write_bytes(certificate)
    (folder / "key.pem").write_bytes(secret + certificate)


class KafkaCluster:
    def __init__(self, settings, folder):
        self.ca, self.password = folder / "ca.pem", f"p@ss/{secrets.token_hex(8)}"
        self.ports = {node: free_port() for node in NODES}
        self._java, self._folder, self._processes = kafka.java(settings), folder, {}

    def url(self, topic):
        servers = ",".join(f"{LOOPBACK}:{port}" for port in self.ports.values())
        login = f"proofplay:{quote(self.password, safe='')}"
        return f"kafkas://{login}@{servers}/{topic}?ca={quote(str(self.ca))}&mechanism=SCRAM-SHA-512"

    def start(self):
        write_certificate(self._folder)
        controllers, own = {node: free_port() for node in NODES}, secrets.token_hex(8)
        security = "org.apache.kafka.common.security"
        shared = {
            "voters": ",".join(f"{node}@{LOOPBACK}:{port}" for node, port in controllers.items()),
            "security": security,
            "plain": f"{security}.plain.PlainLoginModule required "
            f'username="node" password="{own}" user_node="{own}";',
        }

        def start_node(node):
            (folder := self._folder / str(node)).mkdir()
            text = PROPERTIES.format(
                node=node, port=self.ports[node], controller_port=controllers[node], **shared
            )
            (folder / "server.properties").write_text(text)
            formatting = [
                *("kafka.tools.StorageTool", "format", "--cluster-id=cHJvb2ZwbGF5LXRlc3RzIQ"),
                *(
                    "--config=server.properties",
                    f"--add-scram=SCRAM-SHA-512=[name=proofplay,password={self.password}]",
                ),
            ]
            subprocess.run([*self._java, *formatting], cwd=folder, check=True)
            with (folder / "log").open("w") as log:
                command = [*self._java, "kafka.Kafka", "server.properties"]
                self._processes[node] = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

        with ThreadPoolExecutor() as threads:
            list(threads.map(start_node, NODES))
        eventually(lambda: all(map(self._has_started, NODES)))

    def kill(self, node):
        process = self._processes.pop(node)
        process.kill()
        process.wait()

    def close(self):
        for node in list(self._processes):
            self.kill(node)

    def _has_started(self, node):
        log = (self._folder / str(node) / "log").read_text()
        assert self._processes[node].poll() is None, log
        return "Kafka Server started" in log
