/** Users' functions over whole columns, in Java and in Python. */
@NullMarked
package io.flinkgpu.udf;

import org.jspecify.annotations.NullMarked;
