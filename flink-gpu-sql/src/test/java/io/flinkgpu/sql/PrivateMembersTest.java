package io.flinkgpu.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.internals.ConnectorMembers;
import io.flinkgpu.core.internals.FormatMembers;
import io.flinkgpu.core.internals.PrivateField;
import io.flinkgpu.core.internals.PrivateMethod;
import io.flinkgpu.core.internals.RuntimeMembers;
import io.flinkgpu.kafka.internals.ConsumerInternals;
import io.flinkgpu.kafka.internals.ProducerInternals;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Resolves each private member of Flink's and Kafka's that flink-gpu uses. After an upgrade of
 * either, a failure here names the member that has changed. The test is in this module because it
 * is the first that sees all of the lists.
 */
class PrivateMembersTest {
    /** Sees the planner's classes as well as the application's. */
    private static final ClassLoader LOADER = GpuPlannerFactory.loader();

    private static <T> List<T> constants(Class<T> kind) throws ReflectiveOperationException {
        List<T> found = new ArrayList<>();
        for (Class<?> list :
                List.of(
                        RuntimeMembers.class,
                        FormatMembers.class,
                        ConnectorMembers.class,
                        ConsumerInternals.class,
                        LOADER.loadClass(PlannerLoader.PACKAGE + "PlannerMembers"))) {
            for (Field constant : list.getDeclaredFields()) {
                if (constant.getType() == kind) {
                    constant.setAccessible(true);
                    found.add(kind.cast(constant.get(null)));
                }
            }
        }
        assertThat(found).isNotEmpty();
        return found;
    }

    @Test
    void eachFieldExistsWithItsType() throws ReflectiveOperationException {
        for (PrivateField<?> member : constants(PrivateField.class)) {
            assertThat(member.owners()).as(member.name()).isNotEmpty();
            for (String owner : member.owners()) {
                Class<?> declared = member.resolve(LOADER.loadClass(owner)).getType();

                assertThat(member.type())
                        .as("%s of %s", member.name(), owner)
                        .isAssignableFrom(MethodType.methodType(declared).wrap().returnType());
            }
        }
    }

    @Test
    void eachMethodExists() throws ReflectiveOperationException {
        for (PrivateMethod member : constants(PrivateMethod.class)) {
            assertThat(member.resolve(LOADER.loadClass(member.owner())).getName())
                    .isEqualTo(member.name());
        }
    }

    @Test
    void theProducerHasEachMemberThatTheDirectProduceUses() {
        assertThatCode(ProducerInternals::new).doesNotThrowAnyException();
    }

    @Test
    void aMissingFieldIsNamedWithItsClass() {
        assertThatThrownBy(() -> RuntimeMembers.TASK_ENVIRONMENT.read(new Object()))
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContainingAll("taskEnvironment", "java.lang.Object", "gpu.enabled");
    }
}
