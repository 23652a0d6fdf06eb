/** A job and a function for a cluster that has flink-gpu installed. */
@NullMarked
package com.example.orders;

import org.jspecify.annotations.NullMarked;
