package io.flinkgpu.e2e.cluster;

import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * The main class of a jar that runs on the cluster. It executes each argument as a SQL statement.
 */
public final class SqlJob {
    private SqlJob() {}

    public static void main(String[] statements) {
        TableEnvironment tables =
                StreamTableEnvironment.create(StreamExecutionEnvironment.getExecutionEnvironment());
        for (String statement : statements) {
            tables.executeSql(statement);
        }
    }
}
