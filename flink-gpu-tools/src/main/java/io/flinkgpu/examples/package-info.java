/**
 * A job and functions for users to copy, which use only the public API. Read {@link
 * io.flinkgpu.examples.FlightDelays} first.
 */
@NullMarked
package io.flinkgpu.examples;

import org.jspecify.annotations.NullMarked;
