<!-- One shard of three replicas. REPLICA is the server's number. -->
<clickhouse>
    <macros>
        <shard>1</shard>
        <replica from_env="REPLICA"/>
    </macros>
    <remote_servers>
        <main>
            <secret>for-the-tests</secret>
            <shard>
                <replica><host>replica-1</host><port>9000</port></replica>
                <replica><host>replica-2</host><port>9000</port></replica>
                <replica><host>replica-3</host><port>9000</port></replica>
            </shard>
        </main>
    </remote_servers>
    <zookeeper>
        <node><host>replica-1</host><port>9181</port></node>
        <node><host>replica-2</host><port>9181</port></node>
        <node><host>replica-3</host><port>9181</port></node>
    </zookeeper>
    <keeper_server>
        <tcp_port>9181</tcp_port>
        <server_id from_env="REPLICA"/>
        <log_storage_path>/var/lib/clickhouse/coordination/log</log_storage_path>
        <snapshot_storage_path>/var/lib/clickhouse/coordination/snapshots</snapshot_storage_path>
        <raft_configuration>
            <server><id>1</id><hostname>replica-1</hostname><port>9234</port></server>
            <server><id>2</id><hostname>replica-2</hostname><port>9234</port></server>
            <server><id>3</id><hostname>replica-3</hostname><port>9234</port></server>
        </raft_configuration>
    </keeper_server>
</clickhouse>
