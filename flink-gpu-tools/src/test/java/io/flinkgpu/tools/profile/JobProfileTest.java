package io.flinkgpu.tools.profile;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.profile.Stage;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.List;
import org.junit.jupiter.api.Test;

class JobProfileTest {
    private static StageTime time(
            String thread, String operator, int subtask, Stage stage, long millis) {
        return new StageTime(thread, operator, subtask, stage, millis);
    }

    @Test
    void oneBusySubtaskIsTheLimitAndShowsInTheSpread() {
        JobProfile profile =
                new JobProfile(
                        List.of(
                                time("task 1", "Source", 0, Stage.GPU, 600),
                                time("task 1", "Source", 0, Stage.WAIT, 400),
                                time("task 1", "Source", 1, Stage.GPU, 100),
                                time("task 2", "GpuJoin", 0, Stage.WAIT, 1000),
                                time("task 2", "GpuJoin", 1, Stage.HOST, 500),
                                time("task 2", "GpuJoin", 1, Stage.WAIT, 100),
                                time("task 2", "GpuToRows", 1, Stage.WRITE, 400)));
        StringWriter out = new StringWriter();

        ProfileTable.print(profile, new PrintWriter(out, true));

        assertThat(out.toString())
                .containsPattern("task 2 +GpuJoin +0.0 +25.0 +0.0 +0.0 +0.0 +55.0 +2 +0 +500\n")
                .containsPattern("task 2 +all +0.0 +25.0 +0.0 +0.0 +20.0 +55.0 +2 +0 +900\n")
                .contains(
                        "The job is limited by serial host work, mostly in GpuJoin. Subtask 1 of"
                                + " task 2 works 90% of its time, and spends 50% on that.");
    }

    @Test
    void aJobThatMostlyWaitsHasNoLimit() {
        JobProfile profile =
                new JobProfile(
                        List.of(
                                time("task 1", "Source", 0, Stage.GPU, 100),
                                time("task 1", "Source", 0, Stage.WAIT, 900)));

        assertThat(profile.bottleneck().orElseThrow().sentence())
                .startsWith("No stage limits the job");
        assertThat(JobProfile.NONE.bottleneck()).isEmpty();
    }
}
