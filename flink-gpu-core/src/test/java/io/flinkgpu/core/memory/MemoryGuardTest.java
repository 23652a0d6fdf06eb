package io.flinkgpu.core.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.testing.TestEngine;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class MemoryGuardTest {
    @Test
    void aResultIsClosedIfItsWorkFailsOnTheStream() {
        IllegalStateException fault = new IllegalStateException("An illegal address.");
        MemoryGuard guard =
                new MemoryGuard(
                        TestEngine.get().memory().guard().memory(),
                        () -> {
                            throw fault;
                        });
        AtomicBoolean closed = new AtomicBoolean();
        Resource result = () -> closed.set(true);

        assertThatThrownBy(() -> guard.attempt(() -> result)).isSameAs(fault);

        assertThat(closed).isTrue();
    }
}
