package io.flinkgpu.tools.sql;

import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.catalog.Catalog;
import org.apache.flink.table.catalog.GenericInMemoryCatalog;
import org.apache.flink.table.factories.CatalogFactory;

/** The catalog type {@code external}, whose contents outlive a command, as a metastore's do. */
public final class ExternalCatalog implements CatalogFactory {
    static final Catalog CONTENTS = new GenericInMemoryCatalog("external", "db") {};

    @Override
    public String factoryIdentifier() {
        return "external";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of();
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of();
    }

    @Override
    public Catalog createCatalog(Context context) {
        return CONTENTS;
    }
}
