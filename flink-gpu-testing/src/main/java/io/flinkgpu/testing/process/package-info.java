/** Child processes of the tests, such as Kafka brokers and compilers, and waiting for them. */
@NullMarked
package io.flinkgpu.testing.process;

import org.jspecify.annotations.NullMarked;
