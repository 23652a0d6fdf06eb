package io.flinkgpu.core.function;

import org.apache.flink.annotation.Internal;

/**
 * A user's function over whole columns, with declared types. Its input and result depend on its
 * kind:
 *
 * <ul>
 *   <li>A scalar function returns one column, with a value for each row.
 *   <li>A table function returns any number of rows, with a column for each field of its result
 *       type.
 *   <li>An aggregate function gets an extra first argument: an INT column that numbers the groups
 *       from 0, and by which the rows are sorted. It returns one column, with a value for each
 *       group.
 * </ul>
 */
@Internal
public interface DeclaredFunction extends BatchFunction {
    Signature signature();

    /** Returns how EXPLAIN describes the function, such as "Python, over pandas series". */
    String description();
}
