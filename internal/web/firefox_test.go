package web_test

import (
	"testing"

	"github.com/dibs/dibs/internal/browsertest"
)

func TestInFirefox(t *testing.T) {
	browsertest.InFirefox(t,
		TestFieldVerdicts, TestFieldLoadsEveryWay, TestFieldDebounces, TestFieldIgnoresLateReply, TestFieldSuggestions,
		TestFieldStopsTheFormOnlyWhenItKnows, TestFieldBelongsToTheSite, TestOnlyAllowedOriginsCanCheck,
		TestHomeShowsTheWayAndTheShare, TestDemoClaimsAndRacesByKeyboard,
		TestLessonStepsThroughTheKnownAnswers, TestLessonByKeyboard, TestPlayground, TestCalculator, TestUsernameFlow,
	)
}
