package io.flinkgpu.flinksuite;

import java.util.List;

/**
 * Some tests of one of Flink's classes.
 *
 * @param nameParts a test is selected if its name contains one of these; an empty one selects all
 */
record Selection(String className, List<String> nameParts) {
    boolean includes(String testName) {
        return nameParts.stream().anyMatch(testName::contains);
    }
}
