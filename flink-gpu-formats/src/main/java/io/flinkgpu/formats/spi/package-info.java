/**
 * What a format implements, starting with {@link io.flinkgpu.formats.spi.MessageFormat}, and the
 * parts that formats share.
 */
@NullMarked
package io.flinkgpu.formats.spi;

import org.jspecify.annotations.NullMarked;
