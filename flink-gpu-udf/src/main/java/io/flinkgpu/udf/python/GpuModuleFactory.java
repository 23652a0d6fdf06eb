package io.flinkgpu.udf.python;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.factories.ModuleFactory;
import org.apache.flink.table.functions.FunctionDefinition;
import org.apache.flink.table.module.Module;

/**
 * Creates the SQL module that provides a user's Python functions, as in {@code LOAD MODULE gpu WITH
 * ('python.files' = 'f.py')}.
 */
@Internal
public final class GpuModuleFactory implements ModuleFactory {
    private static final ConfigOption<String> FILES =
            ConfigOptions.key("python.files").stringType().noDefaultValue();

    @Override
    public Module createModule(Context context) {
        FactoryUtil.ModuleFactoryHelper helper =
                FactoryUtil.createModuleFactoryHelper(this, context);
        helper.validate();
        // Flink separates list values by semicolons, and PyFlink separates its files by commas.
        List<String> paths =
                Arrays.stream(helper.getOptions().get(FILES).split("[,;]"))
                        .map(String::strip)
                        .filter(path -> !path.isEmpty())
                        .toList();
        Map<String, FunctionDefinition> functions = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        PythonFiles.load(context.getConfiguration(), paths)
                .forEach((name, function) -> functions.put(name, function.forFlink()));
        return new Module() {
            @Override
            public Set<String> listFunctions() {
                return functions.keySet();
            }

            @Override
            public Optional<FunctionDefinition> getFunctionDefinition(String name) {
                return Optional.ofNullable(functions.get(name));
            }
        };
    }

    @Override
    public String factoryIdentifier() {
        return "gpu";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of(FILES);
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of();
    }
}
