package io.flinkgpu.core.engine.fused;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.testing.process.Toolchain;
import org.junit.jupiter.api.Test;

class PtxTest {
    @Test
    void committedPtxIsCurrent() {
        Toolchain.Result result = Toolchain.run("scripts/build-kernels", "--check").orElseThrow();
        int noCompiler = 3;
        if (result.status() == noCompiler) {
            Toolchain.missing("the CUDA compiler: " + result.output().strip());
        }
        assertThat(result.status()).as(result.output()).isZero();
    }
}
