package scull.cli;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaMember;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.domain.JavaType;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import scull.ir.Api;
import scull.ir.Internal;
import scull.ir.Program;
import scull.ir.testing.Fixtures;
import scull.plan.spec.Mode;
import scull.report.inspect.Inspection;
import scull.serialization.program.ProgramFiles;

final class ArchitectureTest {
  private static final JavaClasses PRODUCT =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .withImportOption(location -> !location.contains("-tests.jar"))
          .importPackages("scull");

  @Test
  void theRulesSeeOtherModules() {
    assertThat(PRODUCT.stream().map(type -> type.getName()))
        .contains(
            Program.class.getName(), ProgramFiles.class.getName(), Inspection.class.getName());
  }

  @Test
  void packagesFormNoCycle() {
    slices().matching("scull.(**)").should().beFreeOfCycles().check(PRODUCT);
  }

  @Test
  void theApiLeaksNoInternals() {
    List<JavaClass> api = PRODUCT.stream().filter(ArchitectureTest::isApi).toList();
    assertThat(api)
        .extracting(JavaClass::getSimpleName)
        .contains("Scull", "Op", "Fidelity")
        .doesNotContain("Transpiler", "ModelPasses");
    for (JavaClass type : api) {
      assertThat(typesShownBy(type).map(JavaClass::getBaseComponentType))
          .as(type.getName())
          .allMatch(
              shown ->
                  isApi(shown)
                      || shown.isPrimitive()
                      || shown.getName().startsWith("java.")
                      || shown.getName().startsWith("com.google.common.collect.Immutable"));
    }
  }

  /** An example must import what it uses, so the names that it spells out are all that it shows. */
  @Test
  void whatTheManualShowsIsApi() throws IOException {
    String manual = manual();
    List<JavaClass> shown =
        PRODUCT.stream()
            .filter(type -> type.getModifiers().contains(JavaModifier.PUBLIC))
            .filter(type -> isShown(type, manual))
            .toList();
    assertThat(shown).extracting(JavaClass::getSimpleName).contains("Scull", "Edit", "Export");
    assertThat(shown).allMatch(ArchitectureTest::isApi);
    assertThat(shown)
        .flatMap(JavaClass::getMethods)
        .filteredOn(method -> method.isAnnotatedWith(Internal.class))
        .noneMatch(method -> manual.contains("." + method.getName() + "("));
  }

  private static String manual() throws IOException {
    StringBuilder text = new StringBuilder();
    try (DirectoryStream<Path> pages = Files.newDirectoryStream(Fixtures.project("docs"), "*.md")) {
      for (Path page : pages) {
        text.append(Files.readString(page));
      }
    }
    return text.toString();
  }

  private static boolean isShown(JavaClass type, String manual) {
    return manual.contains("import " + type.getPackageName() + ".*;")
        || Pattern.compile(Pattern.quote(type.getName()) + "\\b").matcher(manual).find();
  }

  private static boolean isApi(JavaClass type) {
    return type.getModifiers().contains(JavaModifier.PUBLIC)
        && type.getEnclosingClass()
            .map(ArchitectureTest::isApi)
            .orElse(
                type.isAnnotatedWith(Api.class) || type.getPackage().isAnnotatedWith(Api.class));
  }

  private static Stream<JavaClass> typesShownBy(JavaClass type) {
    Stream<JavaType> supertypes =
        Stream.concat(type.getSuperclass().stream(), type.getInterfaces().stream());
    Stream<JavaClass> members =
        type.getMembers().stream()
            .filter(
                member ->
                    member.getModifiers().contains(JavaModifier.PUBLIC)
                        || member.getModifiers().contains(JavaModifier.PROTECTED))
            .filter(member -> !member.isAnnotatedWith(Internal.class))
            .map(JavaMember::getAllInvolvedRawTypes)
            .flatMap(Set::stream);
    return Stream.concat(
        supertypes.flatMap(parent -> parent.getAllInvolvedRawTypes().stream()), members);
  }

  /** Decimals gives the same digits under every JDK. */
  @Test
  void nothingAsksTheJdkForDigits() {
    noClasses()
        .should()
        .callMethod(Float.class, "toString", float.class)
        .orShould()
        .callMethod(Double.class, "toString", double.class)
        .orShould()
        .callMethod(String.class, "valueOf", float.class)
        .orShould()
        .callMethod(String.class, "valueOf", double.class)
        .check(PRODUCT);
  }

  @Test
  void theIrKnowsNoProtobuf() {
    noClasses()
        .that()
        .resideInAPackage("scull.ir..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("com.google.protobuf..", "scull.serialization..")
        .check(PRODUCT);
  }

  /** A checker that shared a pass's reasoning would share its mistakes. */
  @Test
  void theCheckerSeesNeitherThePassesNorThePlan() {
    noClasses()
        .that()
        .resideInAnyPackage("scull.verify..", "scull.job.check..")
        .should()
        .dependOnClassesThat(
            JavaClass.Predicates.resideInAnyPackage(
                    "scull.passes..", "scull.heter..", "scull.plan..", "scull.ir.edit..")
                .and(DescribedPredicate.not(JavaClass.Predicates.equivalentTo(Mode.class)))
                .and(JavaClass.Predicates.resideOutsideOfPackage("scull.plan.facts")))
        .check(PRODUCT);
  }
}
