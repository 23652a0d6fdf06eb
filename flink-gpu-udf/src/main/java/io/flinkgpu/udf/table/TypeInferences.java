package io.flinkgpu.udf.table;

import io.flinkgpu.core.function.Signature;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.inference.StaticArgument;
import org.apache.flink.table.types.inference.StaticArgumentTrait;
import org.apache.flink.table.types.inference.TypeInference;
import org.apache.flink.table.types.inference.TypeStrategies;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.utils.DataTypeUtils;
import org.apache.flink.types.Row;

/**
 * Builds the {@link TypeInference} that tells Flink's planner a function's types. By default,
 * values are passed in Flink's internal data structures.
 */
@Internal
public final class TypeInferences {
    /** The name of a table function's argument. */
    static final String TABLE = "input";

    private TypeInferences() {}

    public static DataType internal(LogicalType type) {
        return DataTypeUtils.toInternalDataType(type);
    }

    /** Returns the inference of a scalar function or an aggregate over internal data structures. */
    public static TypeInference.Builder of(Signature signature) {
        return of(
                signature,
                signature.inputs().getChildren().stream().map(TypeInferences::internal).toList(),
                internal(signature.result()));
    }

    /** Returns the inference of a function whose values have the given conversion classes. */
    public static TypeInference.Builder of(
            Signature signature, List<DataType> arguments, DataType result) {
        List<StaticArgument> declared = new ArrayList<>();
        for (String name : signature.inputs().getFieldNames()) {
            int index = declared.size();
            declared.add(
                    StaticArgument.scalar(
                            name.matches("[a-zA-Z_$][a-zA-Z_$0-9]*") ? name : "$" + index,
                            arguments.get(index),
                            false));
        }
        return TypeInference.newBuilder()
                .staticArguments(declared)
                .outputTypeStrategy(TypeStrategies.explicit(result));
    }

    static TypeInference ofTable(Signature signature) {
        return TypeInference.newBuilder()
                .staticArguments(
                        StaticArgument.table(
                                TABLE,
                                Row.class,
                                false,
                                EnumSet.of(StaticArgumentTrait.ROW_SEMANTIC_TABLE)))
                .outputTypeStrategy(
                        call -> {
                            var unused =
                                    TableArgument.of(signature, call.getArgumentDataTypes().get(0));
                            return Optional.of(internal(signature.result()));
                        })
                .build();
    }
}
