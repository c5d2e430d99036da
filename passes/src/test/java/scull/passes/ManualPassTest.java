package scull.passes;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.platform.commons.support.AnnotationSupport;
import org.junit.platform.commons.support.HierarchyTraversalMode;
import org.junit.platform.commons.support.ReflectionSupport;
import scull.ir.testing.Fixtures;

/** The pass that docs/passes.md teaches compiles, and passes the test beside it. */
final class ManualPassTest {
  private static final Pattern SOURCE =
      Pattern.compile("(?s)```java\n// \\S*/(\\w+.java)\n(.*?)```");

  @TempDir Path folder;

  @Test
  void theExamplePassesItsOwnTest() throws IOException, ClassNotFoundException {
    compileExamples();
    try (URLClassLoader loader =
        new URLClassLoader(new URL[] {folder.toUri().toURL()}, getClass().getClassLoader())) {
      Class<?> example = loader.loadClass("scull.passes.prune.CopyLoneSumsTest");
      List<Method> tests =
          AnnotationSupport.findAnnotatedMethods(
              example, Test.class, HierarchyTraversalMode.TOP_DOWN);
      assertThat(tests).isNotEmpty();
      for (Method test : tests) {
        ReflectionSupport.invokeMethod(test, ReflectionSupport.newInstance(example));
      }
    }
  }

  private void compileExamples() throws IOException {
    String page = Files.readString(Fixtures.project("docs/passes.md"));
    List<String> arguments = new ArrayList<>(List.of("-proc:none", "-d", folder.toString()));
    for (MatchResult source : SOURCE.matcher(page).results().toList()) {
      arguments.add(Files.writeString(folder.resolve(source.group(1)), source.group(2)).toString());
    }
    ByteArrayOutputStream errors = new ByteArrayOutputStream();
    int exitCode =
        ToolProvider.getSystemJavaCompiler()
            .run(null, null, errors, arguments.toArray(String[]::new));
    assertThat(exitCode).as(errors.toString(UTF_8)).isZero();
  }
}
