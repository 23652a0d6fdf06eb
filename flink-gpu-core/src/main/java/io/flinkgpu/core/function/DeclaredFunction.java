package io.flinkgpu.core.function;

import org.apache.flink.annotation.Internal;

/**
 * A user's function over whole columns.
 *
 * <ul>
 *   <li>A scalar function gives one column, with a value for each row.
 *   <li>A table function gives any number of rows, with the fields of its result for columns.
 *   <li>An aggregate has one more argument in front: an INT that numbers the groups from 0, and by
 *       which the rows are sorted. It gives one column, with a value for each group.
 * </ul>
 */
@Internal
public interface DeclaredFunction extends BatchFunction {
    Signature signature();

    /** What EXPLAIN says of it, such as "Python, over pandas series". */
    String description();
}
