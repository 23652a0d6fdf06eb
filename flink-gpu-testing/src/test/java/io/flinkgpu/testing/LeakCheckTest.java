package io.flinkgpu.testing;

import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class LeakCheckTest {
    @Test
    void aTableLeftOpenFailsTheTest() {
        LeakCheck check = new LeakCheck(Duration.ZERO);
        check.beforeEach(null);
        try (GpuTable open = TestEngine.get().load(HostTable.of(HostColumn.ofInts(new int[100])))) {
            assertThatThrownBy(() -> check.afterEach(null), "%s is open", open)
                    .hasMessageContaining("leaked")
                    .hasMessageContaining(TestEngine.name());
        }
        assertThatCode(() -> check.afterEach(null)).doesNotThrowAnyException();
    }
}
