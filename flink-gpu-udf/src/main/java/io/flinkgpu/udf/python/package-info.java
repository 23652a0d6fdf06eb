/** Python functions: their code, and their forms for operators and for SQL. */
@NullMarked
package io.flinkgpu.udf.python;

import org.jspecify.annotations.NullMarked;
